"""What Datastream writes, for the destinations that write the same."""
