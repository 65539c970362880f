from catsg.cli._train_workflow import training_command

command = training_command("steps", "Train the step model on graphs with step labels.")
