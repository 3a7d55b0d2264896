"""Files of boxes and masks. Every command reads and writes them here, and nowhere else."""
