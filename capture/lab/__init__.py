"""ChipWhisperer hardware, through the `chipwhisperer` package. None of it has met a board."""
