"""The paper's benchmarks and the sweep that runs them."""
