"""How the UAVs fly: by a model, or along recorded tracks."""
