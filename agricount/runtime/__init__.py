"""What every command needs: errors, files, progress, workers and finished work."""
