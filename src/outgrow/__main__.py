from outgrow.cli.main import main

main()
