"""An exported model on the PC: labels, bouts and time budgets of new recordings, and scores of labelled ones."""
