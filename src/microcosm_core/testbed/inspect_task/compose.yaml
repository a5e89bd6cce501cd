services:
  default:
    build: .
    command: tail -f /dev/null
    init: true
    network_mode: none
    mem_limit: 4g
    pids_limit: 512
    stop_grace_period: 1s
