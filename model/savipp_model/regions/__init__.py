"""What happens around the network of a region model: cutting regions, labels and motion."""
