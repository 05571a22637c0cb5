"""PF-YOLO and SFHG-YOLO, as torch modules and nothing else."""
