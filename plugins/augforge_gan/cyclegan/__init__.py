"""UWCycleGAN's translator, and a small one for a CPU."""
