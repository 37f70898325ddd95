"""Many small problems, solved one after another without a return to Python."""
