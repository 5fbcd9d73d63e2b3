# accelerate launch --config_file examples/launch/fsdp.yaml -m toolkeep bench toy --preset paper ...
# toolkeep shards each transformer block itself, so the other fsdp_config keys have no effect.
# For several machines, add --num_machines, --num_processes, --machine_rank and --main_process_ip.
compute_environment: LOCAL_MACHINE
distributed_type: FSDP
num_machines: 1
num_processes: 4
mixed_precision: bf16
fsdp_config:
  fsdp_version: 2
