name: energy
description: U.S. energy and renewable power worldwide, from the U.S. Energy Information Administration's API.
timezone: UTC
