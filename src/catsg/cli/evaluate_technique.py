from catsg.cli._evaluation import evaluation_command

command = evaluation_command("technique", "Technique by window and by surgery.")
