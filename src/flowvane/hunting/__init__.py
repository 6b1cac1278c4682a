"""The learned model of whole channels, which ranks them without any rule's points."""
