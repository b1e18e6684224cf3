"""The coefficients of a text's n-grams, and its scores for rows that were held out."""
