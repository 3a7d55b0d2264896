"""The contract between the stages: parameters, the video record, shards and manifests."""
