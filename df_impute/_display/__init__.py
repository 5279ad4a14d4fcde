"""What all results share when they are shown: printed tables, figure style and tree diagrams."""
