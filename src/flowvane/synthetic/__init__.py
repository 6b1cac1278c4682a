"""Made-up traffic for the demo, for load tests and for measuring what learning adds."""
