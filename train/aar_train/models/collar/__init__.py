"""Our own model, for new animals, slipping collars and a small battery. `training.extract` makes one."""
