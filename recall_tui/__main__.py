from recall_tui.cli import main

main()
