"""The network of stored forecasters that have no layers. It forecasts, and is not trained."""
