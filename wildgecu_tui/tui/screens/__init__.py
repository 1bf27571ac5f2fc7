"""The screens: one for each tab, and the dialogs over them."""
