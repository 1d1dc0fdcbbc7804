"""The statistics behind the report: from members' outputs to typed findings."""
