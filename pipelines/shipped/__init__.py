"""What the recipes in train_models.py are made of."""
