"""Reading tables as people save them, and writing ours."""
