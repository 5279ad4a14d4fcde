"""What is known about the questionnaire and the sample design, and its conditions on arrays."""
