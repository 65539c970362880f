from catsg.cli._evaluation import evaluation_command

command = evaluation_command("masks", "IoU of each class, and its mean.")
