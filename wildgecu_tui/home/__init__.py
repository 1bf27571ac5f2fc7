"""The home folder: the plain files that people edit."""
