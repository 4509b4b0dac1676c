"""From soft symbols to the users who are accused, each with a bound."""
