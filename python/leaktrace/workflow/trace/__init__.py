"""From leaked files to a verdict on people, and its report."""
