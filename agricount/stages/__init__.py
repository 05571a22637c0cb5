"""The steps of `detect`, which survey.py strings together."""
