"""From uncertainty to decisions: quantities, sensitivity, inverse search and the next runs."""
