"""From tensors of any rank to the graph's rows and channels. Torch tracing and every importer build on this."""
