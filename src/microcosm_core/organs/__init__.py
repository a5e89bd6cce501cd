"""One package a question. No organ imports another."""
