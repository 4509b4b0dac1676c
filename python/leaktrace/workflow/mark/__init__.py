"""From originals and recipients to a folder of copies for each."""
