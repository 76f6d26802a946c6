"""What the nodes share: messages, parameters, QoS and transforms."""
