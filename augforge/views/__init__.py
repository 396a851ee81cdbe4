"""Pictures and pages made from data and runs."""
