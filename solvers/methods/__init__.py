"""The methods. Each is a stage that descends, and reports how it has ended to the verifier."""
