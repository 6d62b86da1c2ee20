# The swarm of Ceviz, Sen and Sadioglu with a radio range that connects it: every default.
{}
