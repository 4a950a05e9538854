"""GMM-HMMs: topologies, alignment, maximum-likelihood training and the discriminative losses."""
