from toolkeep.cli.main import main

main()
