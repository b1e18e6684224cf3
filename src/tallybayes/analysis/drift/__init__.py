"""Are new rows like the training rows?"""
