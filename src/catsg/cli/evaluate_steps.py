from catsg.cli._evaluation import evaluation_command

command = evaluation_command("steps", "Frame and segment scores of steps.")
