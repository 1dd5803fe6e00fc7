"""SpoC and Spook, the sponges that the bundled cores are checked against."""
