from wonted.cli import main

main()
