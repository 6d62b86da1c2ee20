"""Questions about a score: can it be trusted, can it be evaded, and does it hold on ns-3?"""
