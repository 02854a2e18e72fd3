"""One port on the loopback interface, which serves Panel's pages and Trame's pictures to holders of a token."""
