from catsg.cli._evaluation import evaluation_command

command = evaluation_command("relations", "F1 of each predicate and of none.")
