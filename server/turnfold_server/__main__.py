from turnfold_server.cli import main

raise SystemExit(main())
