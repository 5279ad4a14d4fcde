"""Run the plan: sweeps over the columns, and draws that obey the questionnaire."""
