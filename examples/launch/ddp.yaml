# accelerate launch --config_file examples/launch/ddp.yaml -m toolkeep learn STORE PATH
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 1
num_processes: 4
mixed_precision: bf16
