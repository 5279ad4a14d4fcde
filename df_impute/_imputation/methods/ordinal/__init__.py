"""Methods for ordinal items. Proportional odds and PMM serve any column, and live above."""
