# The papers' networks, optimisers, sizes and samplers.

compile: true

datasets: # as in the authors' code
  arrow: # with its base at the origin
    source: listed
    shapes:
      - [[0, 0], [0.25, 0], [0.25, 0.25], [0.25, 0.5], [0.5, 0.5], [0.25, 0.75], [0, 1],
         [-0.25, 0.75], [-0.5, 0.5], [-0.25, 0.5], [-0.25, 0.25], [-0.25, 0], [0, 0]]
  modelnet10: { normalize: false }

# Every setting that applies is stated, so that no default affects the paper's recipe.
methods:
  lieflow:
    kind: lieflow
    settings:
      encoder: points
      network: &mlp3d { kind: mlp, width: 512, depth: 4 }
      paths: exponential
      algebra: hypothesis
      predict: velocity
      time_powers: [5] # for all 3D experiments (Appendix E.1)
      steps: 40000 # 2,000 epochs
      batch: 1024
      batching: epochs
      optimiser: { learning_rate: 3.0e-3, rate_schedule: constant, weight_decay: 0, betas: [0.9, 0.999], clip: 1 }
      sampler: { steps: 100, grid: quantiles, crowding: 1, hops: 1, pooled: false, refine: false }
    per_dataset:
      angle: &flow2d
        network: &mlp2d { kind: mlp, width: 128, depth: 4 }
        time_powers: [1]
        steps: 20000 # 1,000 epochs
        optimiser: { clip: null }
        sampler: { steps: 20 }
      arrow: { <<: *flow2d, algebra: free }
      modelnet10: &flow_meshes
        network: &transformer { kind: transformer, width: 256, depth: 2, heads: 4, clock: 64 }
        steps: 98000 # 2,000 epochs
        optimiser: { learning_rate: 1.0e-4, weight_decay: 1.0e-2 }
        sampler: { steps: 50 }
      furniture: *flow_meshes
  lieflow_pooled: { model: null, kind: lieflow } # the paper's networks have no features to pool
  liegan:
    kind: liegan
    settings: # the paper gives only the network and the generator count; the rest is LieGAN's own
      encoder: points
      network: *mlp3d
      generators: null # the dimension of the hypothesis group
      algebra: free
      law: gaussian
      spread: 1
      repulsion: 1
      steps: 31300 # 100 epochs
      batch: 64
      optimiser: { learning_rate: 1.0e-3, rate_schedule: constant, weight_decay: 0, betas: [0.5, 0.999], clip: null }
      discriminator_optimiser:
        { learning_rate: 2.0e-4, rate_schedule: constant, weight_decay: 0, betas: [0.9, 0.999], clip: null }
    per_dataset:
      arrow: { network: *mlp2d }
      modelnet10: &gan_meshes { network: *transformer, batch: 512, steps: 9800 }
      furniture: *gan_meshes
  liegan_tuned:
    settings: { steps: 9800 }

# The slides give only the losses and the flows' sizes. On MNIST the base is NFT's published network
# and optimiser. NFT's other networks are vision transformers, which the one here replaces.
views:
  every_dataset: { size: 64, test_pairs: 5000 }
  lpips_pairs: 1000
  datasets:
    abo: { objects: 8000 }
    complex_brdfs: { objects: 20000 }
    modelnet10_upright: { stretched_copies: 0 }
    modelnet10_renders: { opt_in: false }
    furniture_upright: { per_class: 400 }
    furniture_renders: { per_class: 400 }
    furniture_light: { per_class: 400, views: 24 }
    furniture_shiny: { per_class: 400 }
    coil20: { size: 32, inbetweens: 0 }
  methods:
    nft:
      settings:
        degree: 8
        copies: 128
        encoder: &paper_encoder { patch: 2, channels: [64, 128, 256], kernel: 4, hidden: [1024] }
        decoder: &paper_decoder { hidden: [1024, 1024], channels: [128, 64], patch: 2, masks: 0 }
        log_loss: false
        latent_weight: 1
        relative_latent_loss: false
        training: &paper_stage
          { steps: 100000, batch: 256, algorithm: adamw, learning_rate: 1.0e-3, weight_decay: 0.05, betas: [0.9, 0.999] }
      per_dataset:
        mnist: &paper_digits
          degree: 8
          copies: 32
          encoder: { patch: 1, channels: [32, 64], hidden: [], shortcut: false, autocast: false }
          decoder:
            { hidden: [], channels: [64, 32], patch: 1, shortcut: false, layer_norm: true, sigmoid: true, autocast: false }
          latent_weight: 1
          training: { <<: *paper_stage, steps: 23500, rate_schedule: constant } # 100 epochs
        glyphs: *paper_digits
        modelnet10_so3: { copies: 64 }
        # A few hundred objects need fewer steps, and a latent that the flow is wide enough for.
        modelnet10_upright: &paper_renders { degree: 4, copies: 32, training: { steps: 20000, batch: 256 } }
        modelnet10_renders: *paper_renders
        furniture_upright: *paper_renders
        furniture_renders: *paper_renders
        furniture_light: &paper_turntables { training: *paper_stage }
        furniture_shiny: *paper_turntables
        coil20: { encoder: *paper_encoder, decoder: *paper_decoder, latent_weight: 1, training: *paper_stage }
    rlf:
      settings:
        parameters: 2100000
        training: { steps: 30000, batch: 256, learning_rate: 1.0e-3 }
        fine_tuning: { steps: 10000, batch: 256, learning_rate: 2.0e-4 }
      per_dataset:
        mnist: &paper_short_flow { training: { steps: 10000 }, fine_tuning: { steps: 5000 } }
        glyphs: *paper_short_flow
        modelnet10_upright: *paper_short_flow
        modelnet10_renders: *paper_short_flow
        furniture_upright: *paper_short_flow
        furniture_renders: *paper_short_flow
    rlf_small:
      settings: { parameters: 800000 }
    nft_longer: # with the schedule of the flow's fine-tuning
      settings: { training: { batch: 256, learning_rate: 2.0e-4, rate_schedule: one_cycle, betas: [0.9, 0.999] } }
    lga:
      settings: { copies: 1024, encoder: *paper_encoder, decoder: *paper_decoder, log_loss: false, training: *paper_stage }
      per_dataset:
        mnist: &paper_lga_digits
          copies: 181 # the base's latent size
          encoder: { patch: 1, channels: [32, 64], hidden: [512] }
          decoder: { hidden: [512, 512], channels: [64, 32], patch: 1 }
          training: { steps: 23500, batch: 256 }
        glyphs: *paper_lga_digits
        modelnet10_upright: &paper_lga_renders { copies: 200, training: { steps: 20000 } }
        furniture_upright: *paper_lga_renders
    giae:
      settings:
        code: 32
        encoder: { channels: [32, 64], kernel: 4, hidden: [256] }
        decoder: { hidden: [256], channels: [64, 32] }
        log_loss: false
        training: { <<: &paper_adamw { algorithm: adamw, weight_decay: 0.05, betas: [0.9, 0.99] }, steps: 23500, batch: 128, learning_rate: 1.0e-3 }
    spatialvae:
      settings:
        encoder: { hidden: [500, 500] }
        width: 500
        pixels: 784
        coordinate_scale: 1
        kl_weight: 1
        training: { <<: *paper_adamw, steps: 60000, batch: 50, learning_rate: 1.0e-4, weight_decay: 0, rate_schedule: constant }
    enr:
      settings:
        channels: [128]
        features: 64
        blocks_2d: 6
        blocks_3d: 2
        squared_loss: false
        log_loss: false
        training: { <<: *paper_adamw, steps: 100000, batch: 8, learning_rate: 2.0e-4, rate_schedule: constant }
