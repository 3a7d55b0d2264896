"""What a forecaster does on the host: measuring motion, and making examples."""
