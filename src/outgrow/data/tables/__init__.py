"""Table files in and out. A table is a DataFrame whose index holds the row numbers that a person would see."""
