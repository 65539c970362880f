from catsg.cli._train_workflow import training_command

command = training_command(
    "technique", "Train the technique model on graphs with technique labels."
)
